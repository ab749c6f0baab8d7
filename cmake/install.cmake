include(GNUInstallDirs)

install(TARGETS lope lope_shared lope_static)
install(DIRECTORY include/lope TYPE INCLUDE)

# lope.pc finds everything from its own place, so an installed tree can be moved.
file(RELATIVE_PATH headers_from_library
     ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
# Flags, not Requires.private: that would demand what the dependencies' own archives need (zlib).
list(JOIN DEPENDENCIES_LDFLAGS " " dependency_flags)
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE loader_flag)
configure_file(cmake/lope.pc.in lope.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/lope.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
