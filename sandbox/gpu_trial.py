"""This program runs a kernel on the first GPU, and prints the GPU's name and the kernel's results.

It is run inside a sandbox, and needs only Python and the driver.
"""

import ctypes
import json
import sys

THREADS = 256
# Thread i stores i * i + offset. The driver compiles this for any GPU since 2014.
PTX = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry squares(.param .u64 results, .param .u32 offset) {
    .reg .u32 %thread, %value;
    .reg .u64 %place;
    ld.param.u64 %place, [results];
    ld.param.u32 %value, [offset];
    cvta.to.global.u64 %place, %place;
    mov.u32 %thread, %tid.x;
    mad.lo.u32 %value, %thread, %thread, %value;
    mad.wide.u32 %place, %thread, 4, %place;
    st.global.u32 [%place], %value;
    ret;
}
"""


def main(offset: int) -> None:
    driver = ctypes.CDLL("libcuda.so.1")

    def call(function: str, *arguments: object) -> None:
        if status := getattr(driver, function)(*arguments):
            error = ctypes.c_char_p()
            driver.cuGetErrorName(status, ctypes.byref(error))
            sys.exit(f"{function} failed with {(error.value or b'error').decode()} ({status})")

    device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    context, module, kernel = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    on_device, results = ctypes.c_uint64(), (ctypes.c_uint32 * THREADS)()
    size, added = ctypes.c_size_t(ctypes.sizeof(results)), ctypes.c_uint32(offset)
    parameters = (ctypes.c_void_p * 2)(ctypes.addressof(on_device), ctypes.addressof(added))
    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(device), 0)
    call("cuDeviceGetName", name, len(name), device)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", ctypes.byref(module), PTX)
    call("cuModuleGetFunction", ctypes.byref(kernel), module, b"squares")
    call("cuMemAlloc_v2", ctypes.byref(on_device), size)
    call("cuLaunchKernel", kernel, 1, 1, 1, THREADS, 1, 1, 0, None, parameters, None)
    call("cuCtxSynchronize")
    call("cuMemcpyDtoH_v2", results, on_device, size)
    print(json.dumps({"name": name.value.decode(), "results": list(results)}))


if __name__ == "__main__":
    main(int(sys.argv[1]))
