"""What is known of each tensor without running the model: its shape, its value, where its axes come from."""
