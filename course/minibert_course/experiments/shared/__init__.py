"""The models, loops and scores that several sweeps share, and that nothing else uses."""
