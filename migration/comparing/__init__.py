"""Answers "what changes if I switch?" for an old optimizer and a Keras 3 one."""
