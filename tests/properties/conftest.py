from tempfile import TemporaryDirectory

from hypothesis.configuration import set_hypothesis_home_dir

# Hypothesis keeps caches even without a database, by default in the working folder.
_HOME = TemporaryDirectory(prefix="clcluster-hypothesis-")
set_hypothesis_home_dir(_HOME.name)
