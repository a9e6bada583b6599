from .mlp import MLP as MLP
from .valiant import Valiant as Valiant
