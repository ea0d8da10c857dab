"""What all analyses share: their interface, what they are handed, and how they give results."""
