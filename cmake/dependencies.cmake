# Finds libyaml, Jansson, SQLite and xxHash, and sets `dependencies` to what links them. Only the
# command uses giflib, which is `gif_library`.
function(lope_report_missing what)
    message(FATAL_ERROR
            "lope cannot be built without ${what}. Install what it needs, then try again:\n"
            "  Debian, Ubuntu: sudo apt-get install pkg-config libyaml-dev libjansson-dev"
            " libsqlite3-dev libxxhash-dev libgif-dev python3-dev\n"
            "  Fedora: sudo dnf install pkgconf-pkg-config libyaml-devel jansson-devel"
            " sqlite-devel xxhash-devel giflib-devel python3-devel\n"
            "  Arch: sudo pacman -S pkgconf libyaml jansson sqlite xxhash giflib python\n")
endfunction()

find_package(PkgConfig QUIET)
if(NOT PKG_CONFIG_FOUND)
    lope_report_missing(pkg-config)
endif()
set(modules yaml-0.1 jansson>=2.14 sqlite3 libxxhash)
set(missing "")
foreach(module ${modules})
    string(REPLACE ">=" " >= " wanted ${module})
    execute_process(COMMAND ${PKG_CONFIG_EXECUTABLE} --exists ${wanted} RESULT_VARIABLE is_absent)
    if(is_absent)
        list(APPEND missing ${module})
    endif()
endforeach()
pkg_check_modules(DEPENDENCIES QUIET IMPORTED_TARGET ${modules})
find_package(GIF 5.1 QUIET) # not every system has a pkg-config file for it
if(NOT GIF_FOUND)
    list(APPEND missing giflib)
endif()
if(NOT DEPENDENCIES_FOUND OR NOT GIF_FOUND)
    list(JOIN missing ", " missing)
    lope_report_missing("the development files of ${missing}")
endif()

set(dependencies PkgConfig::DEPENDENCIES)
set(gif_library GIF::GIF)
if(NOT LOPE_STATIC_DEPENDENCIES AND NOT SKBUILD)
    return()
endif()

set(archives "")
get_filename_component(gif_folder ${GIF_LIBRARY} DIRECTORY)
foreach(name ${DEPENDENCIES_LIBRARIES} gif)
    find_library(LOPE_ARCHIVE_${name} lib${name}.a HINTS ${DEPENDENCIES_LIBRARY_DIRS} ${gif_folder})
    if(LOPE_STATIC_DEPENDENCIES AND NOT LOPE_ARCHIVE_${name})
        message(FATAL_ERROR "LOPE_STATIC_DEPENDENCIES needs lib${name}.a, which was not found.")
    endif()
    list(APPEND archives ${LOPE_ARCHIVE_${name}})
endforeach()

# A wheel takes the archives if a shared object can, and otherwise uses this machine's libraries.
if(SKBUILD)
    set(LOPE_ARCHIVES_FIT OFF)
    if(NOT archives MATCHES NOTFOUND)
        # Debian compiles Jansson for programs only. All that keeps it out of a shared object is
        # that json_loadf, which lope does not call, compares its argument with stdin.
        set(jansson ${PROJECT_BINARY_DIR}/libjansson.a)
        set(no_stdin ${PROJECT_SOURCE_DIR}/cmake/no_stdin.c)
        execute_process(COMMAND ${CMAKE_OBJCOPY} --redefine-sym stdin=lope_no_stdin
                                ${LOPE_ARCHIVE_jansson} ${jansson})
        list(TRANSFORM archives REPLACE "^.*/libjansson\\.a$" ${jansson})
        try_compile(LOPE_ARCHIVES_FIT ${PROJECT_BINARY_DIR}/archives ${no_stdin}
                    LINK_OPTIONS -shared -nostartfiles -Wl,--exclude-libs,ALL
                    LINK_LIBRARIES -Wl,--whole-archive ${archives} -Wl,--no-whole-archive)
    endif()
    if(NOT LOPE_ARCHIVES_FIT)
        message(NOTICE "lope: this wheel will need libyaml, Jansson, SQLite, xxHash and giflib "
                       "wherever it is installed. To hold them it needs their static archives.")
        return()
    endif()
    add_library(lope_no_stdin STATIC ${no_stdin})
    list(APPEND archives lope_no_stdin)
endif()
include_directories(SYSTEM ${DEPENDENCIES_INCLUDE_DIRS} ${GIF_INCLUDE_DIRS})
set(gif_library ${LOPE_ARCHIVE_gif})
list(REMOVE_ITEM archives ${gif_library})
set(dependencies ${archives})
