from teams.models.accounts import Account, ApiToken, Rank, SignInAttempt
from teams.models.agents import Activity, Agent, AgentStatus, AgentStop
from teams.models.assignments import Assignment
from teams.models.blobs import Blob
from teams.models.checks import Check, CheckKind
from teams.models.conversations import Conversation, ConversationFile, ConversationPiece
from teams.models.decisions import Decision
from teams.models.drafts import DraftState, LaunchDraft
from teams.models.experiments import Arm, Experiment, ExperimentStop, Pause, Status
from teams.models.judge_calls import JudgeCall
from teams.models.kinds import MemberKind
from teams.models.launches import Launch, LaunchState
from teams.models.log import LogEntry, LogKind
from teams.models.looks import Look
from teams.models.network import NetworkRequest, WebServer
from teams.models.problems import ProblemVersion
from teams.models.receipts import Receipt
from teams.models.saved_models import SavedModel
from teams.models.search_index import LateEdit, Searched, SearchSegment, SearchShard
from teams.models.seats import Seat, SeatCall
from teams.models.sources import Sources, SourceText
from teams.models.starts import WithdrawnStart
from teams.models.steps import Call, CallState, Step, ToolResult
from teams.models.submissions import Evaluation, EvaluationProgress, Ruling, Submission
from teams.models.tallies import DeletedTally
from teams.models.teams import Team, TeamStatus, TeamStop
from teams.models.workers import Role, Worker
from teams.models.workspaces import Cargo, CargoPart, CargoState, Snapshot

__all__ = [
    "Account",
    "Activity",
    "Agent",
    "AgentStatus",
    "AgentStop",
    "ApiToken",
    "Arm",
    "Assignment",
    "Blob",
    "Call",
    "CallState",
    "Cargo",
    "CargoPart",
    "CargoState",
    "Check",
    "CheckKind",
    "Conversation",
    "ConversationFile",
    "ConversationPiece",
    "Decision",
    "DeletedTally",
    "DraftState",
    "Evaluation",
    "EvaluationProgress",
    "Experiment",
    "ExperimentStop",
    "JudgeCall",
    "LateEdit",
    "Launch",
    "LaunchDraft",
    "LaunchState",
    "LogEntry",
    "LogKind",
    "Look",
    "MemberKind",
    "NetworkRequest",
    "Pause",
    "ProblemVersion",
    "Rank",
    "Receipt",
    "Role",
    "Ruling",
    "SavedModel",
    "SearchSegment",
    "SearchShard",
    "Searched",
    "Seat",
    "SeatCall",
    "SignInAttempt",
    "Snapshot",
    "SourceText",
    "Sources",
    "Status",
    "Step",
    "Submission",
    "Team",
    "TeamStatus",
    "TeamStop",
    "ToolResult",
    "WebServer",
    "WithdrawnStart",
    "Worker",
]
