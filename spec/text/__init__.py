"""The rules for reading a text, and for showing one."""
