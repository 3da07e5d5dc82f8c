"""Tables from files, and what a file declares about itself."""
