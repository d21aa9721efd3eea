# These headers stand in front of the system's, and add what old C libraries and kernels' headers
# lack: back to glibc 2.17 and Linux 3.10. Whether the running kernel has a call is another matter.
PROJECT_FLAGS += -Icompat
# A file of its own before glibc 2.34.
AGENT_LIBS += -lrt
