from mammospark.api.dataframes import with_features as with_features
from mammospark.api.dataframes import with_findings as with_findings
from mammospark.api.images import Result as Result
from mammospark.api.images import analyse as analyse
from mammospark.api.lakes import Lake as Lake
from mammospark.api.recipes import make_recipe as make_recipe
from mammospark.formats.phantom_archive import write_phantom_archive as write_phantom_archive
from mammospark.records import Box as Box
from mammospark.records import Finding as Finding
from mammospark.records import InputError as InputError
from mammospark.records import WrongCall as WrongCall

__version__: str
