"""A headless stand-in for the Slicer application around the real MRML libraries.

The scene, its nodes, the module logics and the slice rendering are Kitware's `slicer-core`.
Only what needs the application's Qt side is ours; `application.Host` puts it together.
"""
