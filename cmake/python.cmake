# The extension module, which is all that a wheel takes from CMake.
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
    lope_report_missing("Python 3.11 or newer and its headers")
endif()
file(GLOB native_sources CONFIGURE_DEPENDS python/native/*.c)
add_library(lope_native MODULE ${native_sources})
target_include_directories(lope_native SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_compile_definitions(lope_native PRIVATE Py_LIMITED_API=0x030B0000 PY_SSIZE_T_CLEAN)
target_link_libraries(lope_native PRIVATE lope_api lope_cli)
# It exports only its entry point, so its SQLite never meets Python's.
target_link_options(lope_native PRIVATE LINKER:--exclude-libs,ALL)
set(package ${PROJECT_BINARY_DIR}/python/lope)
set_target_properties(lope_native PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package})
if(SKBUILD)
    install(TARGETS lope_native LIBRARY DESTINATION lope COMPONENT python)
    return()
endif()

# With links to its sources, the build folder's python/lope is the whole package.
file(MAKE_DIRECTORY ${package})
file(GLOB members CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python/lope python/lope/*)
list(REMOVE_ITEM members __pycache__)
foreach(member ${members})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/lope/${member} ${package}/${member} SYMBOLIC)
endforeach()
