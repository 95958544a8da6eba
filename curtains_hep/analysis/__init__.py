"""One window: prepare the features, build the template, train the folds, test, cross-check."""
