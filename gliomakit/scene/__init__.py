"""The Slicer front end: MRML nodes in and out, the worker process, and the panels that modules share.

A module must open before its dependencies are installed. So whatever needs more than Slicer brings, such as
`gliomakit.io`, is imported inside functions, after `ensure_dependencies`.
"""
