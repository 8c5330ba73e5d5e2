"""The course's colours."""

# Okabe and Ito's colours, which stay apart for colour-blind readers. Line style is the second cue.
ORANGE, SKY, GREEN, YELLOW = "#e69f00", "#56b4e9", "#009e73", "#f0e442"
BLUE, RED, PINK = "#0072b2", "#d55e00", "#cc79a7"
PALETTE = [ORANGE, SKY, GREEN, PINK, BLUE, RED]
