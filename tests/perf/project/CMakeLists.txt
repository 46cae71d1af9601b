# Stands in for mdmini in the tests of `matrix build`: the same targets and files, with two kernels.
cmake_minimum_required(VERSION 4.4)
project(stand_in LANGUAGES CUDA)
add_subdirectory(kernels)
