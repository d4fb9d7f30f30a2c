"""What an op declaration is: its operand layout, its meaning as terms and effects, and its region behaviour."""
