"""Recipes, and one image through a recipe or a fitted model."""
