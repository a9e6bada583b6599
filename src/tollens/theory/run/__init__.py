"""Runs plans. Everything here works on tensors, and knows nothing of formulas."""
