"""The CNN that tells where an image lies in the head: networks, training and evaluation."""
