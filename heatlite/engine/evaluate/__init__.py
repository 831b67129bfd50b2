"""Evaluates a template against a stack's stored resources: properties, dependencies and outputs."""
