"""Chats in and out of files."""
