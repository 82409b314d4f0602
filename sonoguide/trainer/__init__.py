"""The browser app for learners and teachers."""
