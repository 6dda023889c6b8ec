include(fleet.cmake)
