cmake_minimum_required(VERSION 3.28.0...3.28.0 FATAL_ERROR)

project(GliomaKit)

# The catalog shows the page and the pictures from wherever the repository is published: see docs/slicer-development.md.
set(GLIOMAKIT_HOMEPAGE "" CACHE STRING "Address of the repository's front page")
set(GLIOMAKIT_FILES_URL "" CACHE STRING "Address under which the repository's files are served raw")

set(EXTENSION_HOMEPAGE "${GLIOMAKIT_HOMEPAGE}")
set(EXTENSION_CATEGORY "Quantification")
set(EXTENSION_CONTRIBUTORS "GliomaKit contributors")
set(EXTENSION_DESCRIPTION "Maps where a glioma is rich in tumor, from multi-parametric MRI and image-guided biopsies, and sends the map to neuronavigation. Follows tumor and nontumor volumes from DCE beside RANO, and estimates recurrence from APTw. Research software, not a medical device.")
set(EXTENSION_DEPENDS "NA")
if(GLIOMAKIT_FILES_URL)
  set(EXTENSION_ICONURL "${GLIOMAKIT_FILES_URL}/Resources/GliomaKit.png")
  set(EXTENSION_SCREENSHOTURLS "${GLIOMAKIT_FILES_URL}/docs/images/slicer-map.png")
endif()

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# The library goes beside the modules, with pyproject.toml, from which they install its dependencies.
file(GLOB_RECURSE library_scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} gliomakit/*.py)
file(GLOB_RECURSE library_resources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} gliomakit/*.html gliomakit/*.onnx gliomakit/*.ui)
slicerMacroBuildScriptedModule(
  NAME GliomaKitLibrary
  SCRIPTS ${library_scripts}
  RESOURCES ${library_resources} pyproject.toml
  )

add_subdirectory(GliomaTextureMap)
add_subdirectory(SRANOClassifier)
## NEXT_MODULE

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
