"""Training a theory in stages, and adjusting a trained model's outputs to its rules."""
