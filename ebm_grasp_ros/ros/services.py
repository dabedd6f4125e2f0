"""The node's services: ask for grasps on a fresh frame in three ways, keep a view, and say how a grasp went."""

from __future__ import annotations

import importlib.util
import json
from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import ParameterType, SetParametersResult
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from ebm_grasp_ros.core.errors import GraspError
from ebm_grasp_ros.core.plan_json import plan_to_json
from ebm_grasp_ros.ros import moveit
from ebm_grasp_ros.ros.kept_views import KeptViews
from ebm_grasp_ros.ros.pipeline import Result
from ebm_grasp_ros.ros.requests import Requests
from ebm_grasp_ros.ros.target import Target


class Services:
    """`answered` is told each result whose grasps a caller gets.

    `report` takes a grasp's id and whether it held, or None if it was not tried.
    """

    def __init__(
        self,
        node: Node,
        requests: Requests,
        answered: Callable[[Result], None],
        report: Callable[[str, bool | None], None],
        kept_views: KeptViews,
    ) -> None:
        self._kept_views, self._answered = kept_views, answered
        self._requests, self._report, self._logger = requests, report, node.get_logger()
        waiting = ReentrantCallbackGroup()  # a caller waits while the node goes on taking images
        node.create_service(Trigger, "plan_grasps", self._plan, callback_group=waiting)
        node.create_service(Trigger, "plan_grasps/json", self._plan_as_json, callback_group=waiting)
        node.create_service(Trigger, "keep_view", self._keep_view, callback_group=waiting)
        # The package has no interfaces of its own, so that it builds without a compiler. This one has typed values.
        node.create_service(SetParametersAtomically, "report_grasp", self._on_report)
        if importlib.util.find_spec("moveit_msgs"):
            from ebm_grasp_ros.ros.moveit_messages import SERVICE_TYPE

            node.create_service(SERVICE_TYPE, "plan_grasps/moveit", self._plan_for_moveit, callback_group=waiting)

    async def _plan(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        result = await self._ask()
        response.success, response.message = bool(result.grasps), result.summary
        return response

    async def _plan_as_json(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        result = await self._ask()
        response.success, response.message = bool(result.grasps), _as_json(result)
        return response

    async def _plan_for_moveit(self, request: Any, _: Any) -> Any:
        from ebm_grasp_ros.ros.moveit_messages import response

        try:
            target = moveit.read_request(request)
        except GraspError as error:
            self._logger.error(f"refusing a request: {error}")
            return response(Result(Header(), str(error)), moveit.BAD_REQUEST)
        result = await self._ask(target)
        return response(result, moveit.error_code(result, target))

    async def _ask(self, target: Target | None = None) -> Result:
        result: Result = await self._requests.add(target)
        self._kept_views.clear()
        self._answered(result)
        return result

    async def _keep_view(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        result = await self._requests.add()
        try:
            response.success, response.message = True, f"views kept: {self._kept_views.keep(result)}"
        except GraspError as error:
            response.success, response.message = False, str(error)
        return response

    def _on_report(
        self, request: SetParametersAtomically.Request, response: SetParametersAtomically.Response
    ) -> SetParametersAtomically.Response:
        try:
            self._report(*_read_report(request))
        except (GraspError, OSError) as error:
            response.result = SetParametersResult(successful=False, reason=str(error))
        else:
            response.result = SetParametersResult(successful=True)
        return response


def _as_json(result: Result) -> str:
    values = plan_to_json(result.grasps, result.status, result.reason)
    for grasp, grasp_id in zip(values["grasps"], result.grasp_ids, strict=True):
        grasp["id"] = grasp_id
    values["frame_id"] = result.header.frame_id
    values["stamp"] = {"sec": result.header.stamp.sec, "nanosec": result.header.stamp.nanosec}
    return json.dumps(values)


def _read_report(request: SetParametersAtomically.Request) -> tuple[str, bool | None]:
    types = [entry.value.type for entry in request.parameters]
    if types not in ([ParameterType.PARAMETER_BOOL], [ParameterType.PARAMETER_NOT_SET]):
        raise GraspError("expected one entry, named with a grasp's id, whose value is true, false or not set")
    (entry,) = request.parameters
    return entry.name, None if entry.value.type == ParameterType.PARAMETER_NOT_SET else entry.value.bool_value
