"""Which features and columns earn their place, judged on sales that the model has not seen."""
