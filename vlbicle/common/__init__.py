"""What every step needs: files, tables, images, devices and weights."""
