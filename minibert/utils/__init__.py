"""Devices, folders and other plumbing."""
