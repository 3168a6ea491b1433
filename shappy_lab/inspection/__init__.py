"""A robot from its maker's file: inferring what the file leaves out, and testing the result in plain MuJoCo."""
