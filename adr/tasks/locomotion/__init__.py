"""Follow a commanded velocity on any legs, with no gait built in."""

from adr.tasks.locomotion.task import Locomotion as Locomotion
from adr.tasks.locomotion.task import default_parameters as default_parameters
from adr.tasks.quadruped import URDF as URDF
