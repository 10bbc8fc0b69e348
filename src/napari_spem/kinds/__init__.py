"""What steps take and give, and how each is read from files and written to them."""
