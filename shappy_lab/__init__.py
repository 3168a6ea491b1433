"""Shappy Lab: Isaac Lab's manager API on MuJoCo, for training quadrupeds on terrain."""
