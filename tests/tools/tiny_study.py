"""A study of trivial cells. As a program: FOLDER [the number at which to hang] [file size limit]"""

import resource
import sys
import time

from threshnet.sim import InputError
from threshnet.tools.studies.cells import Cell
from threshnet.tools.studies.folder import open_study
from threshnet.tools.studies.running import LocalThreads, run_cells

STUDY = {"command": "squares", "seed": 0}
COUNT = 8
hang_at = None


def square(number, *, threads, progress):
    if number == hang_at:
        print("hanging", flush=True)
        while True:
            progress("waiting")
            time.sleep(0.01)
    return {"square": number**2, "pair": (number, 0.1 * number)}


CELLS = [Cell("square", square, {"number": number}) for number in range(COUNT)]
EXPECTED = [{"square": n**2, "pair": [n, 0.1 * n]} for n in range(COUNT)]


def run(folder, cells=CELLS, threads=1, study=STUDY, execute=None, progress=None):
    with open_study(folder, study, ["results.csv"]) as opened:
        return run_cells(opened, cells, execute or LocalThreads(threads), progress)


if __name__ == "__main__":
    hang_at = int(sys.argv[2])
    if sys.argv[3:]:
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[3]),) * 2)
    try:
        run(sys.argv[1])
    except InputError as error:
        sys.exit(str(error))
