"""The Conan recipe, which builds the checkout that it lies in: conan create packaging/conan"""

from pathlib import Path

from conan import ConanFile
from conan.tools.build import check_min_cppstd
from conan.tools.cmake import CMake, CMakeDeps, CMakeToolchain, cmake_layout
from conan.tools.files import copy

PROTOCOLS = ("http", "tls", "websocket")


class Polder(ConanFile):
    name = "polder"
    version = "0.3.0"
    description = "Blocking-style sockets on fibers"
    license = "MIT"
    package_type = "static-library"
    settings = ("os", "arch", "compiler", "build_type")
    options = dict.fromkeys(PROTOCOLS, (True, False))
    default_options = dict.fromkeys(PROTOCOLS, True)

    def export_sources(self):
        checkout = Path(self.recipe_folder).parents[1]
        left_out = (".*", "build/*", "*node_modules*", "packaging/*", "bench/*", "docs/*", "tests/*")
        copy(self, "*", checkout, self.export_sources_folder, excludes=left_out)

    def requirements(self):
        self.requires("boost/[>=1.74 <2]")
        if self.settings.os == "Linux":
            self.requires("liburing/[>=2.3 <3]")
        if self.options.http or self.options.websocket:
            self.requires("libnghttp2/[>=1.69 <2]")
            self.requires("zlib/[>=1.2.13 <2]")
        if self.options.tls:
            self.requires("openssl/[>=3.0 <5]")

    def validate(self):
        check_min_cppstd(self, 23)

    def layout(self):
        cmake_layout(self)

    def generate(self):
        CMakeDeps(self).generate()
        toolchain = CMakeToolchain(self)
        toolchain.cache_variables.update(POLDER_BUILD_EXAMPLES=False, POLDER_BUILD_TESTS=False)
        for protocol in PROTOCOLS:
            toolchain.cache_variables[f"POLDER_BUILD_{protocol.upper()}"] = bool(self.options.get_safe(protocol))
        toolchain.generate()

    def build(self):
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self):
        CMake(self).install()
        copy(self, "LICENSE", self.source_folder, Path(self.package_folder) / "licenses")

    def package_info(self):
        # Polder's own package, since a generated one would lack polder_program().
        self.cpp_info.set_property("cmake_find_mode", "none")
        self.cpp_info.builddirs = ["share/cmake/polder"]
