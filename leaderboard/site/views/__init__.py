"""What the pages of the site show."""
