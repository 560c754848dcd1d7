"""Today's libraries with the names that they lost. Only old code gets these modules."""
