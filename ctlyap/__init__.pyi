from .analysis.rate import RateResult as RateResult
from .analysis.rate import best_rate as best_rate
from .engines.protocol import Engine as Engine
from .engines.protocol import EngineError as EngineError
from .engines.registry import get_engine as get_engine
from .engines.registry import list_engines as list_engines
from .model.catalogue import CATALOGUE as CATALOGUE
from .model.catalogue import Model as Model
from .model.classes import SmoothStronglyConvex as SmoothStronglyConvex
from .model.errors import ModelError as ModelError
from .model.objects import grad as grad
from .model.objects import state_space as state_space
from .model.objects import symbols as symbols
from .proof.certificate import Certificate as Certificate
from .proof.storage import CertificateError as CertificateError
from .proof.storage import check as check
from .proof.storage import save_certificate as save_certificate

__version__: str
