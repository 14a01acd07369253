"""The examples and the public headers, used from an installed copy as another project would."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from manual import blocks_of, fill_folder, run_shell
from support import BUILD, ROOT

pytestmark = pytest.mark.loads_library

EXAMPLES = ROOT / "examples"
NAMES = ["bundle_outputs", "decode_weight", "repack_to_tiles"]
PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(user C)
find_package(ingot REQUIRED)
add_subdirectory({examples} examples)
add_executable(shared {examples}/bundle_outputs.c)
target_link_libraries(shared PRIVATE ingot::ingot)
"""


def output_of(*words, **environment):
    result = subprocess.run(words, capture_output=True, text=True, check=False, env={**os.environ, **environment})
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", BUILD, "--prefix", folder)
    return folder


def check_examples(program_of, folder):
    np.savez(folder / "model.npz", w=np.arange(6, dtype=np.float16).reshape(3, 2).T)
    assert output_of(program_of("decode_weight"), folder / "model.npz", "w") == "F16 2 x 3: 0 2 4 1 3 5\n"
    assert output_of(program_of("bundle_outputs")) == "values: 2.5 4\ncolumns: 1 2\n"
    tiles = output_of(program_of("repack_to_tiles")).splitlines()
    assert [tiles[1], tiles[4]] == [" 1  2  3  4  9 10 11 12", "21 22 23 24  0  0  0  0"]


def test_examples_build_by_pkg_config(prefix, tmp_path):
    (package,) = prefix.glob("**/ingot.pc")
    flags = output_of("pkg-config", "--cflags", "--libs", "ingot", PKG_CONFIG_PATH=str(package.parent)).split()
    for name in NAMES:
        output_of("cc", EXAMPLES / f"{name}.c", "-o", tmp_path / name, *flags, f"-Wl,-rpath,{package.parent.parent}")
    check_examples(lambda name: tmp_path / name, tmp_path)


def test_examples_build_by_find_package(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT.format(examples=EXAMPLES))
    build = tmp_path / "build"
    output_of("cmake", "-S", tmp_path, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", build)
    check_examples(lambda name: build / "examples" / f"example_{name}", tmp_path)
    assert output_of(build / "shared").startswith("values: ")


@pytest.mark.parametrize(("compiler", "language", "standard"), [("cc", "c", "c11"), ("c++", "c++", "c++11")])
def test_each_header_compiles_alone(prefix, compiler, language, standard, tmp_path):
    if not shutil.which(compiler):
        pytest.skip(f"there is no {compiler}")
    headers = sorted((prefix / "include" / "ingot").glob("*.h"))
    warnings = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    for header in headers:  # ISO C forbids a file that declares nothing, as one of macros alone would.
        (tmp_path / header.stem).write_text(f"#include <ingot/{header.name}>\nextern int something;\n")
    users = [tmp_path / header.stem for header in headers]
    output_of(compiler, f"-std={standard}", *warnings, "-fsyntax-only", f"-I{prefix}/include", "-x", language, *users)


def test_one_header_includes_all_the_others(prefix):
    folder = prefix / "include" / "ingot"
    text = (folder / "ingot.h").read_text()
    assert [path.name for path in folder.glob("*.h") if f"<ingot/{path.name}>" not in text] == ["ingot.h"]


def test_the_manual_s_program_builds_as_it_says(prefix, tmp_path):
    (package,) = prefix.glob("**/ingot.pc")
    (fill_folder(tmp_path) / "example.c").write_text(blocks_of("c.md", "c")[0])
    (commands,) = blocks_of("c.md", "sh")
    run_shell(commands, tmp_path, PKG_CONFIG_PATH=str(package.parent), LD_LIBRARY_PATH=str(package.parent.parent))


def defined_in(library, *options):
    return set(output_of("nm", "--defined-only", "--extern-only", "--format=just-symbols", *options, library).split())


def test_the_exports_are_what_the_headers_declare(prefix):
    (shared,), (static,) = prefix.glob("**/libingot.so.1"), prefix.glob("**/libingot.a")
    headers = "".join(path.read_text() for path in prefix.glob("include/ingot/*.h"))
    assert defined_in(shared, "--dynamic") == set(re.findall(r"^INGOT_API [^(;]*\b(ingot_\w+)\(", headers, re.M))
    assert re.search(r"SONAME +libingot\.so\.1\n", output_of("objdump", "-p", shared))
    assert [name for name in defined_in(static) if not name.startswith("ingot_") and not name.endswith(":")] == []
    assert defined_in(BUILD / "python/ingot/_core.abi3.so", "--dynamic") == {"PyInit__core"}


def test_the_man_page_and_completions_are_installed(prefix):
    assert (prefix / "share/man/man1/ingot.1").read_text().startswith(".TH INGOT 1")
    for path in (
        "bash-completion/completions/ingot",
        "zsh/site-functions/_ingot",
        "fish/vendor_completions.d/ingot.fish",
    ):
        assert "completion --next" in (prefix / "share" / path).read_text()
