"""One module for each question: values, trips, traffic, slices and safety."""
