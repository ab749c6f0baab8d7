# Writes FOLDER/page.html to OUTPUT with its style and its scripts inside it. Its
# Content-Security-Policy gets their hashes, so that a browser applies and runs nothing else.
cmake_minimum_required(VERSION 3.18)

function(sha256_in_base64 text result)
    set(alphabet ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
    string(SHA256 hash "${text}")
    set(encoded "")
    foreach(start RANGE 0 63 3) # three hexadecimal digits are two letters
        string(SUBSTRING ${hash}00 ${start} 3 digits)
        foreach(part "0x${digits} / 64" "0x${digits} % 64")
            math(EXPR index "${part}")
            string(SUBSTRING ${alphabet} ${index} 1 letter)
            string(APPEND encoded ${letter})
        endforeach()
    endforeach()
    string(SUBSTRING ${encoded} 0 43 encoded)
    set(${result} "${encoded}=" PARENT_SCOPE)
endfunction()

# The scripts share one scope, and only main.js does anything as it is read.
file(GLOB scripts ${FOLDER}/*.js)
list(REMOVE_ITEM scripts ${FOLDER}/main.js)
set(SCRIPT "")
foreach(path ${scripts} ${FOLDER}/main.js)
    file(READ ${path} text)
    string(APPEND SCRIPT "${text}\n")
endforeach()
file(READ ${FOLDER}/page.css STYLE)
sha256_in_base64("${SCRIPT}" SCRIPT_HASH)
sha256_in_base64("${STYLE}" STYLE_HASH)

file(READ ${FOLDER}/page.html page)
foreach(part SCRIPT_HASH STYLE_HASH STYLE SCRIPT)
    string(REPLACE "@${part}@" "${${part}}" page "${page}")
endforeach()
file(WRITE ${OUTPUT} "${page}")
