"""Tests that run as root in a QEMU guest: Linux 6.1, 8 CPUs, two NUMA nodes."""

def guest_test(name, binaries, data = [], memory_mib = 2048, tags = [], size = "medium"):
    """Boots one guest and runs the binaries in turn; each must exit with 0.

    Args:
      name: the test.
      binaries: test programs, usually `cc_binary(testonly = True)`.
      data: files and programs that they use, found at their usual relative paths.
      memory_mib: the guest's memory, half on each node.
      tags: more tags, such as "soak".
      size: as for any test.
    """
    native.sh_test(
        name = name,
        size = size,
        srcs = ["//tests/vm:boot.sh"],
        args = [str(memory_mib)] + ["$(rootpath {})".format(binary) for binary in binaries],
        data = binaries + data + ["//tests/vm:guest_files"],
        # Eight emulated CPUs would starve whatever ran beside them.
        tags = tags + ["exclusive", "guest"],
    )
