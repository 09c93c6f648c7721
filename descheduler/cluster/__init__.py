"""Slim typed Kubernetes objects and the indexed snapshot that holds them."""
