"""One function for each job that a user asks for, from input files to finished outputs."""
