"""Turns a formula into operations that both backends compile."""
