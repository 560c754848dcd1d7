"""`--build`: runs the user's code as far as its model, and describes that as a file would have."""
