"""Reads and writes cytometers' FCS files, and knows their channels."""
