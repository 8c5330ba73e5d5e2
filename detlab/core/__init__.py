"""What every other part needs: errors, paths, files, downloads, photos and box arithmetic."""
