"""Third parties' programs run as they are published, with default limits."""

import struct
import wave

from harness import RunnerTest, produce


class Program(RunnerTest):
    def fetch(self, name: str) -> None:
        self.add_image(name, produce("fetch.sh", name))


class QuickJS(Program):
    def test_one_liner(self) -> None:
        self.fetch("quickjs")
        self.assertEqual(self.run_job("quickjs", "--", "-e", "console.log(6*7)").stdout, "42\n")

    def test_a_pod_for_each_script(self) -> None:
        self.fetch("quickjs")
        for n in range(3):
            (self.folder / f"script {n}.js").write_text(f"console.log({n} ** 2)")
        self.assertEqual(self.run_job("quickjs", "--each", "*.js", "--", "{}").stdout, "0\n1\n4\n")


class CPython(Program):
    def test_one_liner_with_a_temporary_file(self) -> None:
        self.fetch("cpython")
        program = "import tempfile; print(6 * 7, tempfile.mkstemp()[1][:5])"
        self.assertEqual(self.run_job("cpython", "--", "-c", program).stdout, "42 /tmp/\n")


class Esbuild(Program):
    def test_from_stdin_and_from_a_file(self) -> None:
        self.fetch("esbuild")
        (self.folder / "sum.ts").write_text("let x: number = 1 + 2; console.log(x)")
        for source in (["--stdin", "--", "--loader=ts"], ["--", "{}"]):
            done = self.run_job("esbuild", "--each", "*.ts", *source, "--minify")
            self.assertEqual(done.stdout, "let x=3;console.log(x);\n")


class Flite(Program):
    def test_speaks_into_a_file(self) -> None:
        self.fetch("flite")
        self.run_job("flite", "--output", "speech", "--", "-t", "hello", "-o", "/out/hello.wav")
        (recording,) = self.folder.glob("speech/*/hello.wav")
        with wave.open(str(recording)) as sound:
            self.assertGreater(sound.getnframes() / sound.getframerate(), 0.3)


class Resvg(Program):
    def test_the_converter_example(self) -> None:
        self.fetch("resvg")
        example = self.copy_example("converter")
        (example / "drawings/broken.svg").write_text("<svg")
        self.runner("apply", "--replace", str(example / "job.yaml"), code=1)

        pictures = example / "pictures"
        made = {str(path.relative_to(pictures)): path.read_bytes() for path in pictures.rglob("*.png")}
        names = ["day/sky.svg", "night/sky.svg", "pine tree.svg"]
        self.assertEqual(sorted(made), [f"{name}/picture.png" for name in names])
        self.assertEqual(len(set(made.values())), len(names))
        for picture in made.values():
            self.assertEqual(struct.unpack_from(">x3s12xII", picture), (b"PNG", 200, 200))
