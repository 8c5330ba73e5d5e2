"""Fine-tuning a Faster R-CNN on any labelled photos: checking and splitting the labels, augmenting, training."""
