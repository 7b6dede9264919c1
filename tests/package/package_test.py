import json
import re
import shutil

from installed import BUILD_FLAGS, PREFIX, ROOT, WORK, InstalledTest


class PackageTest(InstalledTest):
    def expect_example_learns(self, program):
        finished = self.shell(f"lockstep run -n 2 -- {program}")
        self.assertIn("2 ranks", finished.stderr)
        self.assertGreater(json.loads(finished.stdout)["auc"], 0.99)

    def test_the_demo_trains_on_two_ranks(self):
        for prefix in (PREFIX, WORK / "unpacked"):
            finished = self.shell(f"rm -rf runs; {prefix}/bin/lockstep demo", path="/usr/bin:/bin")
            self.assertRegex(finished.stderr, r"^training on .*: 2 ranks")
            self.assertGreater(float(finished.stdout.split()[1]), 0.8)

    def test_parquet_is_read_by_the_command_and_by_a_program(self):
        sales = ROOT / "tests/golden/parquet/sales"
        (self.folder / "job.toml").write_text(
            f"data.train = '{sales}.parquet'\ntrain.output = 'run'"
        )
        for prefix in (PREFIX, WORK / "unpacked"):
            self.shell(f"{prefix}/bin/lockstep train job.toml --fresh -n 2", path="/usr/bin:/bin")
        shutil.copy(ROOT / "tests/package/score_file.cc", self.folder)
        self.shell(f"c++ -std=c++20 score_file.cc {BUILD_FLAGS}")
        # A server may have loaded the system's OpenSSL, which is older than Arrow's.
        score = f"LD_PRELOAD=libcrypto.so.3 ./a.out run/model {sales}"
        scores = [self.shell(f"{score}.{end}").stdout for end in ("parquet", "csv")]
        self.assertEqual(scores[0], scores[1])
        self.assertEqual(len(scores[0].splitlines()), 200)

    def test_an_upgrade_keeps_what_the_examples_wrote(self):
        self.assertEqual((PREFIX / "lib/lockstep/examples/runs/model").read_text(), "kept\n")

    def test_cmake(self):
        shutil.copytree(ROOT / "tests/package/cmake", self.folder, dirs_exist_ok=True)
        shutil.copy(ROOT / "examples/own_model.cc", self.folder)
        self.shell(f"cmake -B build -D CMAKE_PREFIX_PATH={PREFIX}; cmake --build build")
        self.expect_example_learns("build/own_model")

    def test_pkg_config(self):
        self.shell(f"c++ -std=c++20 {ROOT}/examples/own_model.cc {BUILD_FLAGS}")
        self.expect_example_learns("./a.out")

    def test_bazel(self):
        self.expect_example_learns(WORK / "built/own_model")

    def test_a_host_program_runs_under_the_installed_mpirun(self):
        self.shell(f"c++ -std=c++20 {ROOT}/examples/embedded.cc {BUILD_FLAGS}")
        options = "--allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,sm"
        out = self.shell(f"mpirun -n 4 {options} --mca mpi_yield_when_idle 1 ./a.out").stdout
        self.assertEqual(sorted(re.findall(r"(\w+) on 2 ranks", out)), ["line", "wave"])

    def test_the_first_releases_program_builds_and_runs(self):
        source = ROOT / "tests/compatibility/v1/program.cc"
        plugin = f"-I {ROOT}/tests/ops/plugin/abi_v1 {ROOT}/tests/compatibility/v1/plugin.c"
        self.shell(f"cc -shared -fPIC {plugin} -o plugin.so")
        warnings = "-Wall -Wextra -Wno-missing-field-initializers -Werror"
        self.shell(f"c++ -std=c++20 {warnings} {source} {BUILD_FLAGS}")
        out = self.shell(f"lockstep run -n 2 -- ./a.out {ROOT}/tests/fixtures").stdout
        self.assertEqual(out, "all hold\n")

    def test_only_the_public_api_is_exported(self):
        tree = PREFIX / "lib/lockstep"
        headers = [
            file
            for top in ("ops", "comm", "runtime")
            for file in (tree / "include" / top).rglob("*.h")
        ]
        public = set(
            re.findall(r"\w+", re.sub(r"//.*", "", "".join(map(type(tree).read_text, headers))))
        )
        lines = self.shell(f"nm -DC --defined-only {tree}/lib/liblockstep.so.0").stdout.splitlines()
        names = {re.search(r"lockstep::(\w+)|$", line)[1] or line for line in lines}
        self.assertLessEqual({"Tensor", "Train", "RunOn"}, names)
        self.assertEqual(names - (public - {"internal"}), set())

    def test_the_conda_recipe_has_the_commands_version(self):
        version = self.shell("lockstep --version").stdout.split()[1]
        self.assertIn(
            f"version: {version}\n", (ROOT / "tools/package/conda/recipe.yaml").read_text()
        )
