"""What tests share. Everything is real but the model."""
