"""From a dataset and a model to predictions, and from predictions to scores."""
