"""Working elsewhere: on other machines, in copies of the workspace, through other agents."""
